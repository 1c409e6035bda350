// Loads each class that a file names, and initialises none, so that the JVM can archive them as it exits.
package paceline;

import java.nio.file.Files;
import java.nio.file.Paths;

public class LoadClasses {
    public static void main(String[] arguments) throws Exception {
        for (Object name : Files.readAllLines(Paths.get(arguments[0], new String[0]))) {
            try {
                Class.forName(((String) name).replace('/', '.'), false, ClassLoader.getSystemClassLoader());
            } catch (ClassNotFoundException notSparks) {
                continue;
            } catch (LinkageError needsAnother) {
                continue;
            }
        }
    }
}
