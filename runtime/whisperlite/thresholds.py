"""Every threshold of transcription, with its unit and its evidence.

Durations are in seconds. Levels are RMS amplitudes, where full scale is 1, or ratios of two.

The evidence is for base in int8, on the speech that docs/benchmarks.md lists.
`benchmarks/ablation.py` measures any value's worth again. A value that cites no measurement has no
ablation of its own, and was chosen while working on the same speech.
"""

from .bundle.rules import *  # noqa: F403  (those that audio-input models are built with too)

# Measuring the audio (speech_map.py, timeline.py)

LIKELY = 0.5  # probability: Silero's own, for where speech begins
CLEAR_SHARE = 0.7  # of a short voice, which must reach CLEAR
FAINT = 0.05  # ratio to the speech's level: a sound 26 dB under it is a pause
UNVOICED = 0.2  # probability: under it a frame may be a pause, which leaves a margin to POSSIBLE
BREATH = 0.32  # seconds without a voice that end a stretch of it
GAIN_RELEASE = 3.0  # dB a second by which the gain recovers, for a quiet voice after a loud sound
# Seconds between restarts of Silero's two memories. One that never restarts finds 94.2 % of the
# meetings' words, and these find 99.5 %.
DETECTOR_MEMORY = 2.0

# Planning windows (plan.py, prepare.py)

LONG_PAUSE = 1.0  # seconds: a pause inside a sentence is shorter
SHORTEST_WINDOW = 0.5  # share of a window before which it is not cut, as short ones lose context
# Seconds at each end of a pause that are not pooled. 0.1 saves a twentieth of the rows, but the
# joined meetings' WER rose from 32 to 34 %.
POOL_PAUSES = 0.3

# Decoding a window (decode_window.py, budget.py, history.py)

LONE_WORD_TOKENS = 3  # a word and its punctuation, which are unlikely however clearly it is said
USUAL_SPEECH, FAST_SPEECH = 3.5, 6  # tokens a second; only a longer text is stopped as a loop
BUDGET = 2.5  # times the cost of ordinary speech; 1 cost the meetings four points of WER
UNSURE = -0.7  # log-probability under which a fitted window is decoded in full, as children's are
ROWS_A_TOKEN = 6  # encoder rows that take about as long as one token does, with base
CONTEXT_TOKENS = 223  # openai/whisper's; 32 cost the meetings half a point of WER
UNRELIABLE = 0.5  # temperature above which text prompts no later window: openai/whisper's

# Reviewing it (review.py, presence.py)

# Seconds: a shorter window is one utterance. Never splitting cost the meetings three points of WER.
WORTH_SPLITTING = 10.0
WORD_REACH = 0.1  # seconds by which a word's time and the detector's may differ

# Timing words and segments (word_times.py, spans.py). `benchmarks/word_times.py` scores these.

FOCUS = 0.3  # share of a token's strongest attention that a row needs, to belong to it
UNVOICED_COST = 0.3  # the further share that a row without a voice needs
DIGIT = 0.8  # seconds of voice that a digit of a number may take, as in a slow "seven hundred"
SEGMENT_PAUSE = 2.5  # seconds between words that end a segment, so no subtitle stays up in silence

# Live captions (live/). `benchmarks/live.py` scores these.

TICK, MOST_TICKS = 0.4, 3  # seconds between updates, and the most updates between two checks
LATENCY_USED = 0.85  # share of the latency that is planned for, as word times are not exact
LIKELY_WORD = 0.5  # probability under which a word waits longer; most errors are under it
TRIM_AT = 8.0  # seconds of audio from which stable words are dropped, to bound a reading's cost
LIVE_CONTEXT_TOKENS = 64  # of earlier text, which every reading pays for again

# Aligning a given text (aligning/)

LETTER = 0.035  # seconds: the least that a letter takes, at about twice the usual rate of speech
ALIGN_SLACK = 0.1  # seconds by which words may overrun the voice that the detector found for them
ALIGN_SPARE_WORDS = 4  # more differing words in a row are other speech, and not a correction
ALIGN_REACH = 10.0  # seconds from a match within which the rest of its sentence is sought
UNSPOKEN_LOGPROB = -5.0  # the mean of a run of words, under which they were not spoken
ALIGN_LEAST_AGREEMENT = 0.3  # share of words that must be heard; by chance only common ones are
