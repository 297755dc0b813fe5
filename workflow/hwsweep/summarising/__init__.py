"""The jobs from stored or imported executions to a platform's dataset."""
