from contextlib import closing

import pytest

from tests.helpers.capture import open_capturable
from tests.helpers.listening import Heard


@pytest.fixture(scope="class")
def opened(request, xvfb_server):
    """A real window with the test class's `screen`, and what it has reported."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DISPLAY", xvfb_server)
        with closing(open_capturable(request.cls.screen)) as display:
            display.start(heard := Heard())
            yield display, heard
