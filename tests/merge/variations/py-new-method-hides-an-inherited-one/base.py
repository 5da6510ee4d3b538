class Log(Stream):
    name = "log"
