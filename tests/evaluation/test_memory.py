"""What a pass works out for a batch goes when the batch does."""

import gc

from sites import Site

import rankreplay
from rankreplay.logs.pages import LoggedPages

SITE = Site(2000, slots=2, candidates=6)


def test_no_circle_of_references_holds_a_batch():
    """The command line seldom runs the collector, so a circle would hold the whole log."""
    gc.collect()
    before = sum(type(one) is LoggedPages for one in gc.get_objects())
    gc.disable()
    try:
        rankreplay.run(SITE.scenario(new="p_new", bad="p_bad"), SITE.log())
        assert sum(type(one) is LoggedPages for one in gc.get_objects()) == before
    finally:
        gc.enable()
