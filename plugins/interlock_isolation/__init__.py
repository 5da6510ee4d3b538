"""Running a command so that it sees one checkout of a repository, and none of the others."""
