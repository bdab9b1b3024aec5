from metafs.cli import app

app(prog_name="metafs")
