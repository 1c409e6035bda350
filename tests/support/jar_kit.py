"""Builds JARs from source with javac, and with the Scala compiler that Spark ships."""

import subprocess
import zipfile
from pathlib import Path

import pyspark

SPARK_JARS = str(Path(pyspark.__file__).parent / "jars/*")


def build_jar(project, source_name, source, main_class=None):
    file = project.write(source_name, source)
    classes = project / f"{file.stem}-classes"
    classes.mkdir()
    scalac = ["java", "-XX:TieredStopAtLevel=1", "-cp", SPARK_JARS, "scala.tools.nsc.Main", "-usejavacp"]
    compiler = ["javac", "-proc:none", "-cp", SPARK_JARS] if file.suffix == ".java" else scalac
    subprocess.run([*compiler, "-d", classes, file], check=True)
    with zipfile.ZipFile(file.with_suffix(".jar"), "w") as jar:
        entry = f"Main-Class: {main_class}\n" if main_class else ""
        jar.writestr("META-INF/MANIFEST.MF", f"Manifest-Version: 1.0\n{entry}\n")
        for each in classes.iterdir():
            jar.write(each, each.name)
    return file.with_suffix(".jar").name
