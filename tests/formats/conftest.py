import pytest
from openpyxl import Workbook

from cytokey.importers import import_file


@pytest.fixture
def write(tmp_path):
    """Write text, or rows of cells as a workbook, and return the path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        if isinstance(content, str):
            path.write_bytes(content.encode())
            return path
        workbook = Workbook()
        workbook.remove(workbook.active)
        for title, rows in (content if isinstance(content, dict) else {"Sheet": content}).items():
            sheet = workbook.create_sheet(title)
            for row in rows:
                sheet.append(row)
        workbook.save(path)
        return path

    return write


@pytest.fixture
def read(write):
    """Write a file and import it."""
    return lambda name, content, **options: import_file(write(name, content), **options)
