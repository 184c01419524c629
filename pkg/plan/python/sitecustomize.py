# Python runs this before the server. A log file that cannot be made beside the code, which is read-only, goes to the
# server's home folder instead.
import errno, logging, os


def open_log(handler, in_place=logging.FileHandler._open):
    try:
        return in_place(handler)
    except OSError as error:
        if error.errno != errno.EROFS:
            raise
    handler.baseFilename = os.path.join(os.path.expanduser("~"), os.path.basename(handler.baseFilename))
    return in_place(handler)


logging.FileHandler._open = open_log
