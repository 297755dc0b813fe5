"""OpenTuner's own driver, against which the replay's is checked."""

from unittest.mock import patch

from hwsweep.analyses.search import opentuner_search


def own_driver(manipulator):
    library = opentuner_search._library()
    arguments = library.default_argparser().parse_args(["--database", "sqlite://"])
    interface = library.measurement.interface.DefaultMeasurementInterface(
        args=arguments, manipulator=manipulator
    )
    # It would take over the process's logging, and write a log in the working folder.
    with patch.object(library.tuningrunmain, "init_logging", lambda: None):
        return library.api.TuningRunManager(interface, arguments)
