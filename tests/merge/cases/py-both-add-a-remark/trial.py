import a  # noqa  # type: ignore
