// Reaches the private fields of Spark, Hadoop, py4j and the JDK.
package paceline;

import java.lang.reflect.Field;
import java.lang.reflect.Modifier;

public class Fields {
    static Object get(Class type, Object owner, String name) {
        try {
            return find(type, name).get(owner);
        } catch (ReflectiveOperationException error) {
            throw new IllegalStateException(error);
        }
    }

    static void set(Class type, Object owner, String name, Object value) {
        try {
            find(type, name).set(owner, value);
        } catch (ReflectiveOperationException error) {
            throw new IllegalStateException(error);
        }
    }

    // An instance of a subclass that starts with the original's fields. No constructor runs.
    static Object copyAs(Class subclass, Object original) {
        Object copy = new org.objenesis.ObjenesisStd(false).newInstance(subclass);
        try {
            for (Class type = subclass.getSuperclass(); type != Object.class; type = type.getSuperclass()) {
                for (Field field : type.getDeclaredFields()) {
                    if (Modifier.isStatic(field.getModifiers())) continue;
                    field.setAccessible(true);
                    field.set(copy, field.get(original));
                }
            }
        } catch (IllegalAccessException error) {
            throw new IllegalStateException(error);
        }
        return copy;
    }

    // Scala puts the class's name and "$$" before a field that an inner class reads.
    private static Field find(Class type, String name) throws NoSuchFieldException {
        for (Field field : type.getDeclaredFields()) {
            if (!field.getName().equals(name) && !field.getName().endsWith("$$" + name)) continue;
            field.setAccessible(true);
            return field;
        }
        throw new NoSuchFieldException(type.getName() + "." + name);
    }
}
