// Makes and reads GraalPy's own objects, which is several times quicker than any way that its API offers.
// The names are those of the one version in artefacts.py.
package paceline;

import java.lang.reflect.*;
import java.util.*;

public class GuestValues {
    private static final String PYTHON = "com.oracle.graal.python.";
    private static final String STORAGE = PYTHON + "runtime.sequence.storage.";
    private static final Object NEEDS_TAPE = new Object();

    private final Field receiver;
    private final Object none;
    private final Class arrayType;
    private final Method toText, storageOf, membersOf, bytesOf;
    private final Constructor ofObjects, ofLongs, ofDoubles;
    private final Sequence list, tuple;

    // The arguments are polyglot values: any list, and any tuple.
    GuestValues(Object aList, Object aTuple) throws ReflectiveOperationException {
        receiver = aList.getClass().getSuperclass().getDeclaredField("receiver");
        receiver.setAccessible(true);
        ClassLoader loader = unwrapped(aList).getClass().getClassLoader();
        Class storage = loader.loadClass(STORAGE + "SequenceStorage");
        none = loader.loadClass(PYTHON + "builtins.objects.PNone").getField("NONE").get(null);
        arrayType = loader.loadClass(PYTHON + "builtins.objects.array.PArray");
        toText = loader.loadClass(PYTHON + "util.PythonUtils").getMethod("toTruffleStringUncached", String.class);
        storageOf = loader.loadClass(PYTHON + "runtime.sequence.PSequence").getMethod("getSequenceStorage");
        membersOf = storage.getMethod("getCopyOfInternalArray");
        bytesOf = arrayType.getMethod("getBuffer");
        ofObjects = loader.loadClass(STORAGE + "ObjectSequenceStorage").getConstructor(Object[].class);
        ofLongs = loader.loadClass(STORAGE + "LongSequenceStorage").getConstructor(long[].class);
        ofDoubles = loader.loadClass(STORAGE + "DoubleSequenceStorage").getConstructor(double[].class);
        list = new Sequence(unwrapped(aList), storage);
        tuple = new Sequence(unwrapped(aTuple), storage);
        AccessibleObject.setAccessible(new AccessibleObject[] {toText, ofObjects, list.maker, tuple.maker}, true); // spares a check in each call
    }

    Object unwrapped(Object polyglotValue) throws ReflectiveOperationException {
        return receiver.get(polyglotValue);
    }

    Object listOfLongs(long[] numbers) throws ReflectiveOperationException {
        return list.with(ofLongs.newInstance(new Object[] {numbers}));
    }

    Object listOfDoubles(double[] numbers) throws ReflectiveOperationException {
        for (double each : numbers) Admission.requireNumber(each);
        return list.with(ofDoubles.newInstance(new Object[] {numbers}));
    }

    // For `values_of` in guest/tasks.py: a list, or a tape as a tuple if Python has to make some of the values.
    Object batchOf(List values, BitSet trusted) throws ReflectiveOperationException {
        Object made = sequenceOf(list, values, trusted);
        if (made != NEEDS_TAPE) return made;
        Tape tape = new Tape(trusted);
        for (Object each : values) tape.write(each);
        String[] parts = tape.parts();
        Object[] texts = new Object[parts.length];
        for (int n = 0; n < parts.length; n++) texts[n] = toText.invoke(null, new Object[] {parts[n]});
        return tuple.with(ofObjects.newInstance(new Object[] {texts}));
    }

    private Object sequenceOf(Sequence kind, List values, BitSet trusted) throws ReflectiveOperationException {
        Object[] members = new Object[values.size()];
        for (int n = 0; n < members.length; n++) {
            members[n] = valueOf(values.get(n), trusted);
            if (members[n] == NEEDS_TAPE) return NEEDS_TAPE;
        }
        return kind.with(ofObjects.newInstance(new Object[] {members}));
    }

    private Object valueOf(Object value, BitSet trusted) throws ReflectiveOperationException {
        if (value == null) return none;
        if (value instanceof Long || value instanceof Boolean) return value;
        if (value instanceof Double) {
            Admission.requireNumber(((Double) value).doubleValue());
            return value;
        }
        if (value instanceof String) {
            Admission.requireText((String) value, trusted);
            return toText.invoke(null, new Object[] {value});
        }
        if (Group.is(value, Group.TUPLE)) return sequenceOf(tuple, ((Group) value).members, trusted);
        return Group.is(value, Group.LIST) ? sequenceOf(list, ((Group) value).members, trusted) : NEEDS_TAPE;
    }

    // Of a list or a tuple. A bool is a Boolean, and `toString` gives the text of a str.
    Object[] members(Object sequence) throws ReflectiveOperationException {
        return (Object[]) membersOf.invoke(storageOf.invoke(sequence, new Object[0]), new Object[0]);
    }

    boolean isNone(Object value) {
        return value == none;
    }

    // Null unless it is an `array.array`.
    byte[] bytes(Object value) throws ReflectiveOperationException {
        return arrayType.isInstance(value) ? (byte[]) bytesOf.invoke(value, new Object[0]) : null;
    }

    static class Sequence {
        final Constructor maker;
        private final Object type;
        private final Object shape;

        Sequence(Object sample, Class storage) throws ReflectiveOperationException {
            Method shapeOf = sample.getClass().getMethod("getShape");
            maker = sample.getClass().getConstructor(Object.class, shapeOf.getReturnType(), storage);
            type = sample.getClass().getMethod("getInitialPythonClass").invoke(sample, new Object[0]);
            shape = shapeOf.invoke(sample, new Object[0]);
        }

        Object with(Object storage) throws ReflectiveOperationException {
            return maker.newInstance(new Object[] {type, shape, storage});
        }
    }
}
