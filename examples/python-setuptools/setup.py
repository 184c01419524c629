from setuptools import Extension, setup

setup(
    name="hello-setuptools",
    version="1.0.0",
    description="An MCP server with a module in C, and a dependency that has no wheel",
    python_requires=">=3.9",
    install_requires=["docopt==0.6.2"],
    py_modules=["hello_setuptools"],
    ext_modules=[Extension("_greeting", ["greeting.c"])],
    entry_points={"console_scripts": ["hello-setuptools = hello_setuptools:main"]},
)
