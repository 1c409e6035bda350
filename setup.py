"""The project is described in pyproject.toml. This file only gets its data-files into editable installs."""

from setuptools import Distribution, setup


class DistributionWithData(Distribution):
    # An editable build asks for has_data(), which setuptools does not define, and so leaves the files out.
    has_data = Distribution.has_data_files


setup(distclass=DistributionWithData)
