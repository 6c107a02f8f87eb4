"""Making, sending and reading portable archives."""

import io
import json
import tarfile

from harness import ApiError

MANIFEST = "lifo-snapshot.json"

# All that an archive must carry of a tree, as text that two machines can compare.
DESCRIBE = (
    "find . -mindepth 1 -type l -printf '%p -> %l\\n' -o -printf '%p %y %m %Ts\\n' | LC_ALL=C sort;"
    "find . -type f -exec md5sum {} + | LC_ALL=C sort"
)


def export(api, path, **query):
    response = api.send("GET", f"{path}/archive", params=query)
    if response.is_error:
        raise ApiError(response)
    return response.content


def put(box, archive, **query):
    return box.api.call("PUT", f"{box.path}/archive", params=query, content=archive)["manifest"]


def contents(archive):
    """{name: a file's bytes, or None}, in order."""
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        return {item.name: tar.extractfile(item).read() if item.isfile() else None for item in tar}


def manifest(archive):
    return json.loads(contents(archive)[MANIFEST])


def member(name, kind, **attributes):
    item = tarfile.TarInfo(name)
    item.type = kind
    for attribute, value in attributes.items():
        setattr(item, attribute, value)
    return item


def pack(*members):
    """Each member is a TarInfo, or a name and a file's bytes."""
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w:gz", compresslevel=1) as tar:
        for item in members:
            if isinstance(item, tuple):
                name, data = item
                tar.addfile(member(name, tarfile.REGTYPE, size=len(data)), io.BytesIO(data))
            else:
                tar.addfile(item)
    return output.getvalue()
