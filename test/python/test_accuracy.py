"""A pretrained model in bf16 and int8. `./dev bench accuracy` takes a larger sample."""

import accuracy
from recordings import librivox


def test_the_shortest_recording_is_still_transcribed():
    assert accuracy.word_errors(librivox()[1:2], ["bf16", "int8"]) == {"bf16": 0, "int8": 0}
