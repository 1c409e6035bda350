// One of the Java files that not every session needs, compiled on first use.
package paceline;

import java.io.FileOutputStream;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;
import org.codehaus.janino.SimpleCompiler;

public class Extension {
    private final Map classes;
    private final Object instance;

    Extension(String name, String source) throws Exception {
        SimpleCompiler compiler = new SimpleCompiler();
        compiler.cook(source);
        classes = new HashMap(compiler.getBytecodes());
        instance = compiler.getClassLoader().loadClass("paceline." + name).newInstance();
    }

    public Object instance() {
        return instance;
    }

    public byte[] bytecode(String className) {
        return (byte[]) classes.get(className);
    }

    void sendToExecutors(String jar) throws IOException {
        ZipOutputStream zip = new ZipOutputStream(new FileOutputStream(jar));
        try {
            for (Object name : classes.keySet()) {
                zip.putNextEntry(new ZipEntry(((String) name).replace('.', '/') + ".class"));
                zip.write(bytecode((String) name));
            }
        } finally {
            zip.close();
        }
        Tenants.context.addJar(jar);
    }
}
