from kb.tables.cases import read_cases


def written(source, **options):
    """The cells of each chunk of cases, as they were written."""
    return (cases.cells for cases in read_cases(source, {}, **options))
