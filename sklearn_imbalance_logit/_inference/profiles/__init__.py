"""Profile likelihoods, which ``fit`` traces and tabulates since a model keeps no rows.

``finite`` and ``diverging`` pose one curve for each side of each term. ``tracing``
minimises their ``deviance`` at the ``nodes`` that ``placement`` asks for, and the
``table`` of those nodes is what a model keeps.
"""
