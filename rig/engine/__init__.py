"""The decision loop. It does no I/O: timestamped inputs go in, and events come out.

The same code therefore runs in real time, in virtual time and in replay. Some events are orders
(`show`, `reward`, `tone`, `noise`), which whoever drives the engine carries out.
"""
