// Hides, in the driver, RayDP's class of this name. Spark does not use it, but the AWS library of Spark 4's S3
// connector does. RayDP's gives that no logger, so that it cannot start, and takes System.out from the applications.
package org.slf4j.impl;

import org.slf4j.ILoggerFactory;
import org.slf4j.helpers.NOPLoggerFactory;

public class StaticLoggerBinder {
    public static StaticLoggerBinder getSingleton() {
        return new StaticLoggerBinder();
    }

    // Under spark-submit too, that library logs nothing.
    public ILoggerFactory getLoggerFactory() {
        return new NOPLoggerFactory();
    }
}
