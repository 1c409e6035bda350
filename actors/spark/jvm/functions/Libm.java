// The C library's mathematics, through JNA. CPython calls the same, and Java's own can differ in the last bit.
package paceline;

import org.apache.commons.lang3.reflect.MethodUtils;

public class Libm {
    static Libm load(ClassLoader withJna) throws Exception {
        MethodUtils.invokeStaticMethod(withJna.loadClass("com.sun.jna.Native"), "register", Libm.class, "m");
        return new Libm();
    }

    public native double pow(double x, double y);
    public native double atan2(double y, double x);
    public native double acos(double x);
    public native double asin(double x);
    public native double atan(double x);
    public native double cos(double x);
    public native double cosh(double x);
    public native double exp(double x);
    public native double expm1(double x);
    public native double log(double x);
    public native double log10(double x);
    public native double log1p(double x);
    public native double log2(double x);
    public native double sin(double x);
    public native double sinh(double x);
    public native double tan(double x);
    public native double tanh(double x);
}
