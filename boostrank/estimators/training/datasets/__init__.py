"""The data of one fit, in this process or on a cluster, in the form that the pipeline takes."""
