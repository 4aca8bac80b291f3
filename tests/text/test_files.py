import pytest

from whisperlite import DataError
from whisperlite.text.files import read_text

TEXT = "Café 日本語 🎵\r\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_names_the_encoding(tmp_path, encoding):
    (file := tmp_path / "a.txt").write_bytes(f"\ufeff{TEXT}".encode(encoding))
    assert read_text(file) == TEXT


@pytest.mark.parametrize("content", [b"Caf\xe9", "Yes".encode("utf-16-le"), "Yes".encode("utf-32")])
def test_any_other_encoding_is_refused(tmp_path, content):
    (file := tmp_path / "a.txt").write_bytes(content)
    with pytest.raises(DataError, match="save it as UTF-8"):
        read_text(file)
