"""The experiment of Pérez, Jayaweera and Lane, "Machine Learning Aided Cognitive RAT Selection"."""
