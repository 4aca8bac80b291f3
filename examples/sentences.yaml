# Voice commands in Home Assistant's sentence format; see docs/commands.md.
language: en
intents:
  Switch:
    data:
      - sentences:
          - "(turn|switch) {state} [the] <lights> in [the] {room}"
          - "(turn|switch) [the] {room} <lights> {state}"
  StartTimer:
    data:
      - sentences:
          - "set [a] timer for {minutes} minute[s]"
  Remind:
    data:
      - sentences:
          - "remind me to {task}"
expansion_rules:
  lights: "(light|lamp)[s]"
lists:
  state:
    values: ["on", "off"]
  room:
    values:
      - kitchen
      - hall
      - in: "(living room|lounge)"
        out: living room
  minutes:
    range: {from: 1, to: 120}
  task:
    wildcard: true
skip_words: [please, would you]
