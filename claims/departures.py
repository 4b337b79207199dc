"""The departure of every claim that declares no `paper` scale."""

OUR_SETTING = "The model, data and budget are the scale's. The paper's own are not declared as a scale."
