import bundle_cache


def test_entries_are_made_once_survive_their_copies_and_make_room(tmp_path, monkeypatch):
    monkeypatch.setattr(bundle_cache, "FOLDER", tmp_path / "cache")
    monkeypatch.setattr(bundle_cache, "MOST_BYTES", 250_000)
    made = []

    def get(key):
        def make(folder):
            made.append(key)
            folder.mkdir(parents=True)
            (folder / "file").write_text(key * 100_000)

        return bundle_cache.copy_of(key, make, tmp_path / "copy") / "file"

    get("a").write_text("damaged")
    assert [get(key).read_text()[0] for key in "abacab"] == list("abacab")
    assert made == list("abcb")
