"""Every threshold of transcription, with its unit and its evidence.

Durations are in seconds. Levels are RMS amplitudes, where full scale is 1, or ratios of two.
`benchmarks/ablation.py` reruns the recordings with any of them changed, and docs/benchmarks.md has
its results.
"""

# Measuring the audio (speech_map.py, timeline.py)

LIKELY, POSSIBLE = 0.5, 0.35  # probabilities: Silero's own, for where speech begins and ends
CLEAR, CLEAR_SHARE = 0.9, 0.7
BREATH = 0.32  # seconds without a voice that end a stretch of it
SYLLABLE = 0.2  # seconds for which a sound holds its level, so that a click does not set it
SILENT = 2e-5  # level: under one 16-bit step
STEADY = 2.0  # ratio: noise stays within 6 dB of its floor, and speech does not
DETECTOR_LEVEL = 0.1
GAIN_RELEASE = 3.0
DETECTOR_MEMORY = 2.0
FAINT, LOUD = 0.05, 0.2
UNVOICED = 0.2

# Planning windows (plan.py, prepare.py)

SURE = 1.0
MARGIN = 0.3
LONG_PAUSE = 1.0
LONG_SOUND = 2.0
SHORTEST_WINDOW = 0.5
POOL_PAUSES = 0.3
MODEL_LEVEL = 0.02
LEAD_IN, ONE_WORD = 0.2, 1.2

# Decoding a window (decode_window.py, budget.py)

LONE_WORD_TOKENS = 3
FAST_SPEECH = 6
BUDGET = 2.5
USUAL_SPEECH = 3.5
ROWS_A_TOKEN = 6
CONTEXT_TOKENS = 223
UNRELIABLE = 0.5
CONVINCED = 0.5
SWITCH, SWITCH_VOICE = 0.8, 2.0

# Reviewing it (review.py)

LEAST_LOGPROB, MOST_COMPRESSION = -1.0, 2.4
CLEAR_ODDS = 4
WORTH_SPLITTING = 10.0
LOST, RUNS_ON = 0.3, 0.9
WORD_REACH = 0.1

# Timing words and segments (alignment.py, segments.py)

FOCUS = 0.3
UNVOICED_COST = 0.3
LONGEST_TAIL = 0.8
SEGMENT_PAUSE = 2.5
TIMESTAMP_ERROR = 0.5

# Live captions (live/)

TICK, MOST_TICKS = 0.4, 3
LATENCY_USED = 0.85
LIKELY_WORD = 0.5
TRIM_AT = 8.0
LIVE_CONTEXT_TOKENS = 64

# Aligning a given text (aligning/)

LETTER = 0.035
ALIGN_SLACK = 0.1
ALIGN_SPARE_WORDS = 4
UNSPOKEN_LOGPROB = -3.5
UNSPOKEN_RUN_LOGPROB = -5.0
ALIGN_LEAST_AGREEMENT = 0.3
ALIGN_CONTEXT_TOKENS = 24
