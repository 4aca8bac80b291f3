"""The thresholds that the runtime and the audio-input model's graph share.

A change here changes exported files. thresholds.py has the others, the units and the evidence.
"""

POSSIBLE = 0.35  # probability: Silero's own, for where speech ends
CLEAR = 0.9  # probability that music and noises seldom reach
SYLLABLE = 0.2  # seconds for which a sound holds its level, so that a click does not set it
SILENT = 2e-5  # level: under one 16-bit step
STEADY = 2.0  # ratio: noise stays within 6 dB of its floor, and speech does not
LOUD = 0.2  # ratio to the speech's level: a sound within 14 dB of it is never a pause
DETECTOR_LEVEL = 0.1  # level of ordinary speech; Silero misses faint speech that Whisper hears
SURE = 1.0  # seconds of clear voice that make a phrase: a bark, a sneeze or a note is shorter
MARGIN = 0.3  # seconds kept beside a voice, as the detector misses soft consonants
LONG_SOUND = 2.0  # seconds of loud sound without a voice that get a window of their own
MODEL_LEVEL = 0.02  # level, -34 dB: Whisper takes fainter words for silence; see the ablations
# Seconds of silence before a word that starts on the first samples, and the most that one lasts.
LEAD_IN, ONE_WORD = 0.2, 1.2
CONVINCED = 0.5  # probability: the language is likelier than all the others together
SWITCH, SWITCH_VOICE = 0.8, 2.0  # probability and seconds of voice: a sentence, not an odd word
LEAST_LOGPROB, MOST_COMPRESSION = -1.0, 2.4  # openai/whisper's limits for a failed text
NO_SPEECH = 0.6  # probability: openai/whisper's, above which such a text is taken for silence
CLEAR_ODDS = 4  # odds of a description of the sound, from which the model outweighs the detector
# Seconds of clear voice without text that are lost speech: apart from words, and touching one.
# With 0.5 for the first, or 0.6 for the second, the meetings' WER is 0.2 to 0.4 points higher.
LOST, RUNS_ON = 0.3, 0.9
LONGEST_TAIL = 0.8  # seconds for which a word may go on after the rows that it attends to
TIMESTAMP_ERROR = 0.5  # seconds from the speech within which Whisper's own timestamp is kept
