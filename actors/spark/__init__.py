"""Every private PySpark and py4j name that Paceline relies on is in this package."""
