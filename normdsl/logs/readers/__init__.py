"""A reader for each format of file. Each gives a `Sheet` of columns."""
