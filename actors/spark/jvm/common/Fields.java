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

    // A case class with one value replaced. Its own `copy` takes more arguments with each release of Spark.
    static Object copyWith(scala.Product original, Object before, Object after) {
        Object[] values = new Object[original.productArity()];
        for (int n = 0; n < values.length; n++) values[n] = original.productElement(n) == before ? after : original.productElement(n);
        try {
            return original.getClass().getConstructors()[0].newInstance(values);
        } catch (ReflectiveOperationException error) {
            throw new IllegalStateException(error);
        }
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
