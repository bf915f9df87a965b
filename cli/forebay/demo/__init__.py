"""`forebay demo`: the whole chain on one machine, on an accelerated clock."""
