import pytest

pytest.register_assert_rewrite("tests.display.viewer.results")
