"""The example exposure, filled by the simulated robot."""

from peppy_validate import Folders, check_exposure, text_report

from . import simulated
from ._errors import StackError
from ._serving import Deployment


def demo(port: int = 8900) -> Deployment:
    checked = check_exposure("camera_and_recording:v1", Folders([simulated.EXAMPLES]))
    if checked.catalog is None:
        raise StackError(text_report([checked]))
    providers = {"front_camera": simulated.uvc_camera, "recorder": simulated.episode_recorder}
    return Deployment([checked.catalog], providers=providers, port=port)
