"""The signals of the papers, and their baselines.

`h` is the current session, `lth` the user's earlier ones, `t` a candidate, and `count(t)` the
number of sessions that hold it. "Kamehkhosh" is Kamehkhosh, Jannach and Lerche, "Personalized
Next-Track Music Recommendation with Multi-dimensional Long-Term Preference Signals" (2016).
"Ueda" is Ueda, Keyaki and Miyazaki, DEIM Forum 2016 E1-5.
"""
