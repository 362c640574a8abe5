"""Draws each kind of stimulus into a PsychoPy window. Only the display process imports this.

It makes the OpenGL calls that PsychoPy's stimulus classes end in. Those classes take milliseconds
to make, ImageStim never frees its pixel buffer, and GratingStim is even in pixels, not in degrees.
"""

from collections.abc import Sequence
from ctypes import POINTER, byref
from functools import lru_cache, partial
from math import cos, radians, sin
from typing import Any

import numpy as np
from psychopy.visual.shaders import compileProgram
from pyglet import gl

from hardware.display.config import ScreenConfig, rgb
from hardware.display.gratings import DITHER_STEPS, MOST_OVERLAPPING, Layer, layers, light_of
from hardware.display.loading import Loader
from hardware.display.pictures import CORNERS, fitted, pixel_box, pixel_source
from hardware.scene import Dots, Grating, Point, Scene, Stimulus

_TEXTURE_CORNERS = (CORNERS * (1, -1) + 1) / 2
_2D = gl.GL_TEXTURE_2D

_GRATING_VERTEX = """
varying vec2 place;
void main() { place = gl_Vertex.xy; gl_Position = gl_Vertex; }
"""
_GRATING_FRAGMENT = """
varying vec2 place;
uniform sampler2D under;
uniform vec2 edge_tangent, dither_steps;
uniform float gamma, count;
uniform mat4 gratings[MOST_OVERLAPPING];
vec3 light_of(vec3 colour) { return pow(max(colour, 1e-9), vec3(gamma)); }
void main() {
    vec2 here = degrees(atan(place * edge_tangent));
    vec3 mean = light_of(texture2D(under, (place + 1.0) / 2.0).rgb), waves = vec3(0.0);
    for (int n = 0; n < int(count); n++) {
        vec4 pose = gratings[n][0], aperture = gratings[n][1], wave = gratings[n][2];
        vec3 colour = gratings[n][3].rgb;
        vec2 from = here - pose.xy;
        vec2 own = vec2(dot(from, pose.zw), dot(from, vec2(-pose.w, pose.z)));
        float reach = mix(max(abs(own.x), abs(own.y)), length(own), aperture.y);
        float envelope = step(reach, aperture.x) * exp(-aperture.z * dot(own, own));
        mean = mix(mean, colour, envelope);
        waves += envelope * colour * wave.z * cos(6.2831853 * fract(wave.x * own.x - wave.y));
    }
    vec3 light = clamp(mean + waves, 1e-9, 1.0);
    vec3 below = min(floor(255.0 * pow(light, vec3(1.0 / gamma))), 254.0);
    float threshold = 0.001 + 0.998 * fract(dot(gl_FragCoord.xy, dither_steps));
    vec3 tipping = mix(light_of(below / 255.0), light_of((below + 1.0) / 255.0), threshold);
    gl_FragColor = vec4((below + step(tipping, light)) / 255.0, 1.0);
}
""".replace("MOST_OVERLAPPING", str(MOST_OVERLAPPING))
"""`combine` and `dither` of gratings.py. `_shader_rows` says what a grating's matrix holds."""


def _fill(mode: int, vertices: np.ndarray, colour: str = "white") -> None:
    gl.glColor3ub(*rgb(colour))
    gl.glEnableClientState(gl.GL_VERTEX_ARRAY)
    gl.glVertexPointer(2, gl.GL_DOUBLE, 0, vertices.ctypes.data)
    gl.glDrawArrays(mode, 0, len(vertices))
    gl.glDisableClientState(gl.GL_VERTEX_ARRAY)


def _around(outline: np.ndarray) -> np.ndarray:
    """A strip of triangles from a convex outline out to beyond the window's edges."""
    closed, centre = np.vstack([outline, outline[:1]]), outline.mean(axis=0)
    nearest = np.hypot(*((closed[1:] + outline) / 2 - centre).T).min()
    far = centre + (closed - centre) * (8 + np.hypot(*centre)) / max(nearest, 1e-6)
    return np.hstack([closed, far]).reshape(-1, 2)


def _shader_rows(grating: Grating, phase: float, gamma: float) -> list[Sequence[float]]:
    """A grating's pose, aperture, wave and colour."""
    angle, sigma = radians(grating.rotation_deg), grating.sigma_deg or np.inf
    return [
        (grating.x_deg, grating.y_deg, cos(angle), sin(angle)),
        (grating.size_deg / 2, grating.shape == "circle", 0.5 / sigma**2, 0),
        (grating.cycles_per_deg, phase, grating.contrast, 0),
        (*light_of(grating.colour, gamma), 0),
    ]


class _Texture:
    """Pixels on the graphics card: RGB, or premultiplied RGBA."""

    def __init__(self, pixels: np.ndarray) -> None:
        self._id = gl.GLuint()
        gl.glGenTextures(1, byref(self._id))
        self.height, self.width = pixels.shape[:2]
        self._upload(pixels)
        self._movie_frame: np.ndarray | None = None
        for axis in (gl.GL_TEXTURE_WRAP_S, gl.GL_TEXTURE_WRAP_T):
            gl.glTexParameteri(_2D, axis, gl.GL_CLAMP_TO_EDGE)
        # Together these choose the smallest copy that still has as many pixels as are shown.
        gl.glTexParameteri(_2D, gl.GL_TEXTURE_MIN_FILTER, gl.GL_LINEAR_MIPMAP_NEAREST)
        gl.glTexParameterf(_2D, gl.GL_TEXTURE_LOD_BIAS, -0.5)

    def replace(self, pixels: np.ndarray) -> None:
        """Take a movie's frame."""
        if pixels is not self._movie_frame:
            self._movie_frame = pixels
            self._upload(pixels)

    def copy_window(self, corners: np.ndarray) -> None:
        """Take what is drawn around these places, in a texture that is the window's size."""
        size = self.width, self.height
        left, bottom, right, top = pixel_box((corners.reshape(-1, 2) + 1) / 2 * size, size)
        gl.glBindTexture(_2D, self._id)
        gl.glTexParameteri(_2D, gl.GL_TEXTURE_MAG_FILTER, gl.GL_NEAREST)
        gl.glCopyTexSubImage2D(_2D, 0, left, bottom, left, bottom, right - left, top - bottom)

    def draw(self, corners: np.ndarray) -> None:
        gl.glEnable(_2D)
        gl.glBindTexture(_2D, self._id)
        gl.glEnableClientState(gl.GL_TEXTURE_COORD_ARRAY)
        gl.glTexCoordPointer(2, gl.GL_DOUBLE, 0, _TEXTURE_CORNERS.ctypes.data)
        _fill(gl.GL_TRIANGLE_FAN, corners)
        gl.glDisableClientState(gl.GL_TEXTURE_COORD_ARRAY)
        gl.glDisable(_2D)

    def free(self) -> None:
        gl.glDeleteTextures(1, byref(self._id))

    def _upload(self, pixels: np.ndarray) -> None:
        pixels = np.ascontiguousarray(pixels)
        height, width, depth = pixels.shape
        form = gl.GL_RGBA if depth == 4 else gl.GL_RGB
        gl.glBindTexture(_2D, self._id)
        address = pixels.ctypes.data
        gl.glTexImage2D(_2D, 0, form, width, height, 0, form, gl.GL_UNSIGNED_BYTE, address)
        gl.glGenerateMipmap(_2D)


class Drawer:
    """Draws scenes with OpenGL. `loader` makes the textures of pictures, text and movies."""

    def __init__(self, win: Any, config: ScreenConfig) -> None:
        self._config = config
        self._edge_tangent = np.array(config.size_px) / 2 / config.distance_px
        self._px_per_deg = radians(config.distance_px) * win.frameBufferSize[0] / config.size_px[0]
        self._grating_program = compileProgram(_GRATING_VERTEX, _GRATING_FRAGMENT)
        self._outline = lru_cache(256)(lambda stimulus: self._normalised(stimulus.outline()))
        self._box = lru_cache(1024)(self._upright_box)
        self.loader = Loader(_Texture, config)
        gl.glPixelStorei(gl.GL_UNPACK_ALIGNMENT, 1)
        self._under = _Texture(np.zeros((*win.frameBufferSize[::-1], 3), np.uint8))
        gl.glBlendFunc(gl.GL_ONE, gl.GL_ONE_MINUS_SRC_ALPHA)
        gl.glDisable(gl.GL_POINT_SMOOTH)  # a smoothed dot's light would vary with its place

    def draw_scene(self, scene: Scene, frames: Sequence[int], refresh_hz: float) -> list[int]:
        """Draw each stimulus at its frame, and return the frames that were really drawn."""
        drawn = list(frames)
        for layer in layers(scene):
            if gratings := {n: each for n in layer if isinstance(each := scene[n], Grating)}:
                self._gratings(gratings, layer, frames, refresh_hz)
            else:
                (n,) = layer
                drawn[n] = self.draw(scene[n], frames[n], refresh_hz)
        return drawn

    def draw(self, stimulus: Stimulus, frame: int, refresh_hz: float) -> int:
        """Draw anything but a grating, and return its frame, which for a movie may be late."""
        if isinstance(stimulus, Dots):
            places = stimulus.positions(frame, refresh_hz)
            gl.glPointSize(max(1, round(stimulus.dot_deg * self._px_per_deg)))
            shown = self._normalised(places[~np.isnan(places[:, 0])])
            _fill(gl.GL_POINTS, shown, stimulus.colour)
        elif stimulus.hole:
            _fill(gl.GL_TRIANGLE_STRIP, _around(self._outline(stimulus)), stimulus.colour)
        elif (source := pixel_source(stimulus, self._config)) is None:
            _fill(gl.GL_TRIANGLE_FAN, self._outline(stimulus), stimulus.colour)
        else:
            loaded = self.loader.get(source)
            texture: _Texture = loaded.texture
            if loaded.reader:
                frame = loaded.reader.seek(frame, refresh_hz, hurry=True)
                texture.replace(loaded.reader.pixels)
            texture.draw(fitted(stimulus, self._outline(stimulus), texture.height, texture.width))
        return frame

    def draw_patch(self, lit: bool) -> None:
        """Draw the photodiode's patch, if there is one."""
        corner = self._config.photodiode
        if corner != "none":
            half = self._config.photodiode_px / np.array(self._config.size_px)
            side = np.array([1 if "right" in corner else -1, 1 if "top" in corner else -1])
            vertices = side * (1 - half) + CORNERS * half
            _fill(gl.GL_TRIANGLE_FAN, vertices, "white" if lit else "black")

    def _normalised(self, points: Sequence[Point] | np.ndarray) -> np.ndarray:
        """Degrees as places from -1 to 1 across the window, each by its tangent."""
        return np.asarray(np.tan(np.radians(points).clip(-1.55, 1.55)) / self._edge_tangent)

    def _upright_box(self, stimulus: Stimulus) -> np.ndarray:
        outline = self._outline(stimulus)
        low, high = outline.min(axis=0), outline.max(axis=0)
        return np.asarray((low + high) / 2 + CORNERS * 0.51 * (high - low))

    def _gratings(
        self, gratings: dict[int, Grating], layer: Layer, frames: Sequence[int], refresh_hz: float
    ) -> None:
        """Fill each grating's box with the finished light of all the gratings that reach it."""
        uniform = partial(gl.glGetUniformLocation, self._grating_program)
        gamma = self._config.gamma
        rows = {
            n: _shader_rows(each, each.phase_at(frames[n], refresh_hz), gamma)
            for n, each in gratings.items()
        }
        self._under.copy_window(np.array([self._box(each) for each in gratings.values()]))
        gl.glUseProgram(self._grating_program)
        gl.glUniform2f(uniform(b"edge_tangent"), *self._edge_tangent)
        gl.glUniform2f(uniform(b"dither_steps"), *DITHER_STEPS)
        gl.glUniform1f(uniform(b"gamma"), gamma)
        for n, met in layer.items():
            matrices = np.array([rows[each] for each in met], np.float32)
            pointer = matrices.ctypes.data_as(POINTER(gl.GLfloat))
            gl.glUniformMatrix4fv(uniform(b"gratings"), len(met), False, pointer)
            gl.glUniform1f(uniform(b"count"), len(met))
            _fill(gl.GL_TRIANGLE_FAN, self._box(gratings[n]))
        gl.glUseProgram(0)
