"""Object storage that speaks S3, seen as Hadoop's S3A connector sees it.

Only this package imports the AWS libraries.
"""
