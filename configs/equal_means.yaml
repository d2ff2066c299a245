# yaml-language-server: $schema=schema.json
title: Tests of equal means when the variances differ
description: >
  Two normal groups of 15 and 45 are compared at the 5% level, and their means differ by the shift. Student's test
  assumes equal variances. When the smaller group has the larger spread, it rejects a true hypothesis far too often.
  Welch's test and Yuen's trimmed test keep their level. The rejection rate is the share of samples in which a test
  rejects.
study: two_sample
seed: 1
replicates: 20_000
design:
  n: 15
  ratio: 3
  sds: {equal spreads: [1, 1], small group wider: [2, 1], large group wider: [1, 2]}
  shift: 0..2 by 0.25
methods:
  - student
  - welch
  - yuen: {trim: 0.2}
measures:
  - rejection: {of: p_value, alpha: 0.05}
  - crossing: {name: detectable_shift, of: rejection, factor: shift, value: 0.8}
findings:
  - {text: "With a shift of {shift}, the highest rejection rate is {percent}, for {method} with {sds}.", of: rejection, at: {shift: 0}, pick: highest}
claims:
  - {text: Student's test is exact with equal spreads, of: rejection, filter: {method: student, shift: 0, sds: equal spreads}, equals: 0.05, within: 0.015}
  - {text: Its level is over 10% when the small group is wider, of: rejection, filter: {method: student, shift: 0, sds: small group wider}, above: 0.1}
  - {text: Welch's test keeps its level throughout, of: rejection, filter: {method: welch, shift: 0}, equals: 0.05, within: 0.015}
figures:
  - lollipop: {title: False alarms when the means are equal, of: rejection, at: {shift: 0}}
  - line: {title: Power, of: rejection, x: shift}
  - nested_loop: {title: Every condition at a glance, of: rejection}
labels:
  shift: difference in means
  ratio: ratio of the group sizes
  sds: spreads
  student: Student
  welch: Welch
  yuen: Yuen
  detectable_shift: difference in means at 80% power
