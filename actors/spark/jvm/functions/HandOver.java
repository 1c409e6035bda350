// GraalPy might now differ from CPython, so CPython does the rest of the task. The message says why.
package paceline;

public class HandOver extends RuntimeException {
    HandOver(String reason) {
        super(reason, null, false, false);
    }
}
