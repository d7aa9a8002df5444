"""Learning on chip: one machine with writable weights and one update, W += a x' - b W, for every rule.

`rules` writes each rule as a `machine.Machine`, which is data. `reference` runs it in integers, and `sequencer`,
`lanes` and `chip` build it in MyHDL, under the cautions of `digital.blocks`.
"""
