"""Made-up Python packages."""

import io
import random
import zipfile


def wheel(project, size_bytes, version="1.0", requires=()):
    """The file name, content and metadata of a wheel that pip accepts."""
    metadata = f"Metadata-Version: 2.1\nName: {project}\nVersion: {version}\n"
    metadata += "".join(f"Requires-Dist: {other}\n" for other in requires)
    info, content = f"{project}-{version}.dist-info", io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(f"{project}/data", random.Random(project).randbytes(size_bytes))
        archive.writestr(f"{info}/METADATA", metadata)
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")
    return f"{project}-{version}-py3-none-any.whl", content.getvalue(), metadata.encode()
