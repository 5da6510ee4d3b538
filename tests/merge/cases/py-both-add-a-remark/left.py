import a  # noqa
