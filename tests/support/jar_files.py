"""JARs whose classes are only a constant pool, which is all that loading reads."""

import struct
import zipfile

MAIN = ("main", "([Ljava/lang/String;)V")


def class_file(*names, literals=(), format=52):
    pool = [b"\x05" + bytes(8), b""]  # a long takes two slots
    for text in (*names, *literals):
        pool.append(struct.pack(">BH", 1, len(text)) + text.encode())
        if text in literals:
            pool.append(struct.pack(">BH", 8, len(pool)))
    return struct.pack(">IHHH", 0xCAFEBABE, 0, format, len(pool) + 1) + b"".join(pool)


def write_jar(path, entries, manifest=""):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as jar:
        jar.writestr("META-INF/MANIFEST.MF", f"Manifest-Version: 1.0\r\n{manifest}\r\n\r\n")
        for name, content in entries.items():
            jar.writestr(name, content)
    return str(path)


def write_application(path, *names, entries=()):
    main = {"com/acme/Main.class": class_file(*MAIN, *names)}
    return write_jar(path, main | dict(entries), "Main-Class: com.acme.Main")
