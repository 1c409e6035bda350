"""HDFS, reached through Hadoop's own client from PySpark's jars, in a small JVM of its own.

So name services, Kerberos and encryption follow the user's Hadoop settings, and nothing more is installed.
"""
