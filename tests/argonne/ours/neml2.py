"""First on the path, this lets the tests that say `import neml2` run on our wheel beside Argonne's."""

from neml2_named._environment import take_shared_name

take_shared_name()
