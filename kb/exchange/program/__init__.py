"""A goal as a program of named expressions, which SQL, DMN, CLIPS and PMML each translate."""
