"""An S3 store in memory, for tests that need thousands of requests. It passes the storage contract too."""

import hashlib
import io
import threading

from botocore.exceptions import ClientError


def _refusal(status):
    return ClientError({"Error": {"Code": str(status)}, "ResponseMetadata": {"HTTPStatusCode": status}}, "")


class MemoryClient:
    """The calls of botocore's client that Paceline makes for small objects, on one bucket."""

    def __init__(self):
        self._objects = {}
        self._lock = threading.Lock()

    def list_objects_v2(self, Bucket, Prefix, MaxKeys=1000, Delimiter=None):
        with self._lock:
            keys = sorted(key for key in self._objects if key.startswith(Prefix))
            nested = {key for key in keys if Delimiter and Delimiter in key.removeprefix(Prefix)}
            contents = [{"Key": key, **self.head_object(Bucket, key)} for key in keys if key not in nested]
        folders = sorted({key[: key.index(Delimiter, len(Prefix)) + 1] for key in nested})
        return {"Contents": contents[:MaxKeys], "CommonPrefixes": [{"Prefix": each} for each in folders]}

    def head_object(self, Bucket, Key):
        data = self._data(Key)
        return {"Size": len(data), "ContentLength": len(data), "ETag": hashlib.md5(data).hexdigest()}

    def get_object_acl(self, Bucket, Key):
        return {}

    def get_object(self, Bucket, Key, Range="bytes=0-"):
        first, last = Range.removeprefix("bytes=").split("-")
        return {"Body": io.BytesIO(self._data(Key)[int(first) : int(last) + 1 if last else None])}

    def put_object(self, Bucket, Key, Body, ContentMD5=None, IfNoneMatch=None):
        with self._lock:
            if IfNoneMatch and Key in self._objects:
                raise _refusal(412)
            self._objects[Key] = Body
        return {}

    def copy_object(self, Bucket, Key, CopySource):
        return self.put_object(Bucket, Key, self._data(CopySource["Key"]))

    def delete_object(self, Bucket, Key):
        return self.delete_objects(Bucket, {"Objects": [{"Key": Key}]})

    def delete_objects(self, Bucket, Delete):
        with self._lock:
            for each in Delete["Objects"]:
                self._objects.pop(each["Key"], None)
        return {}

    def _data(self, key):
        if (data := self._objects.get(key)) is None:
            raise _refusal(404)
        return data
