"""SparkR scripts in the shared session. The Java halves are RBridge.java, RWorkers.java and RDaemon.java."""
