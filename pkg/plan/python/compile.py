# Compiles the Python files under the folders given as arguments, apart from hidden folders and tests.
# It does the work of `python -m compileall -j0`, which is a third slower for handing out files one by one.
import compileall, functools, os, py_compile, sys

files = []
for top in sys.argv[1:]:
    for folder, folders, names in os.walk(top):
        folders[:] = [name for name in folders if name[0] != "." and name != "tests"]
        files += [os.path.join(folder, name) for name in names if name.endswith(".py")]

# Unchecked bytecode stays valid whatever happens to the files' times. Files that do not compile are passed over.
one = functools.partial(compileall.compile_file, force=True, quiet=2, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)
if len(files) < 50:
    list(map(one, files))
else:
    import multiprocessing

    with multiprocessing.Pool(min(os.cpu_count(), 8)) as pool:
        pool.map(one, files, chunksize=16)
