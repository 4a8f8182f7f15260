"""MONAI Label's web application: behind the review's guard, clear in its refusals, and leaving no task behind."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from monailabel.app import app as unguarded
from monailabel.app import lifespan
from monailabel.interfaces.exception import MONAILabelException
from monailabel.utils.async_tasks.task import AsyncTask

from cineseg.label.launch import TOKEN_VARIABLE
from cineseg.review.address import new_token
from cineseg.review.guard import Guard
from data_prep.cine import CineError
from data_prep.wording import on_the_command_line

MAX_UPLOAD_BYTES = 2**31


def _refusal(request: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": getattr(error, "msg", str(error))}, status_code=400)


@asynccontextmanager
async def _lifespan(application: FastAPI) -> AsyncIterator[None]:
    async with lifespan(application):
        with on_the_command_line():  # its users have commands at hand, and no Python
            yield
    for task in ("train", "scoring", "batch_infer"):
        AsyncTask.stop(task)


unguarded.add_exception_handler(CineError, _refusal)
unguarded.add_exception_handler(MONAILabelException, _refusal)
unguarded.router.lifespan_context = _lifespan
# MONAI Label has no login, and would let any page in the user's browser read the images.
app = Guard(unguarded, os.environ.get(TOKEN_VARIABLE) or new_token(), MAX_UPLOAD_BYTES)
