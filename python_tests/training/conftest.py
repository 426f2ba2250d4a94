import numpy as np
import pytest
import torch
from PIL import Image
from skimage import data as samples


@pytest.fixture(scope="session")
def photo():
    return samples.astronaut()


@pytest.fixture(scope="session")
def photos(photo, tmp_path_factory):
    """A folder of six pictures of 96×80."""
    folder = tmp_path_factory.mktemp("photos")
    for index, (top, left) in enumerate(np.ndindex(2, 3)):
        tile = photo[::2, ::2][80 * top :, 80 * left :][:80, :96]
        Image.fromarray(tile).save(folder / f"{index}.png")
    return folder


@pytest.fixture(autouse=True)
def one_thread():
    """These networks are too small to gain from more."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
