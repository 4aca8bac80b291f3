import pytest

from whisperlite.text.sentences import ends_sentence, join_texts


@pytest.mark.parametrize(
    "text", ["No.", "So do I.", "Isn't it?\"", "好。", "Tom. ", "Well…", "in 3D."]
)
def test_a_sentence_ends(text):
    assert ends_sentence(text)


@pytest.mark.parametrize("text", ["said Mr.", " Prof.", "John F.", "e.g.", "the U.S.", "so,", ""])
def test_a_sentence_goes_on(text):
    assert not ends_sentence(text)


@pytest.mark.parametrize(
    "marked",
    [
        "One. |Two.",
        "字幕，|很好。",
        "开始于|2021年",
        "「はい」|「いいえ」",
        "第2021 |3个",
        "你好。 |Hello.",
        "He said 你好 to me. |谢谢",
        "안녕하세요. |감사합니다.",
        "|One.||",
    ],
)
def test_texts_are_joined_as_their_script_is_written(marked):
    assert join_texts(text.strip() for text in marked.split("|")) == marked.replace("|", "")
