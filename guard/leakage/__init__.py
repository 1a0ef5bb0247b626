"""Whether a model gives out a person's facts: the questions, the judge of replies, and the test against strangers."""
