"""How the windows look. They are dark, since they often stand in a darkened room."""

from typing import cast

from PyQt6.QtGui import QColor, QFont, QPalette
from PyQt6.QtWidgets import QApplication

BACK, CARD, RAISED, EDGE = "#14171c", "#1e232b", "#2c333e", "#46505e"
TEXT, MUTED = "#e8ebf0", "#9aa5b4"
# After Okabe and Ito, so that colour-blind operators can tell them apart.
BLUE, GREEN, AMBER, RED, PINK = "#56b4e9", "#2fc79b", "#f0b030", "#ff7a66", "#e08fc0"
TONES = {"plain": TEXT, "good": GREEN, "warning": AMBER, "bad": RED}
BOOTHS = (BLUE, "#f0e442", GREEN, "#ffffff", "#b9a0ff", "#ff9d4d")
"""One for each console that is open on a desktop."""

_SHEET = f"""
* {{ font-size: 13px; }}
#card {{ background: {CARD}; border-radius: 6px; }}
#title {{ font-size: 17px; font-weight: bold; }}
#figure {{ font-size: 19px; font-weight: bold; }}
#heading {{ color: {MUTED}; font-size: 12px; font-weight: bold; }}
#muted {{ color: {MUTED}; font-size: 12px; }}
#simulated, #booth {{ color: black; font-weight: bold; border-radius: 4px; }}
#simulated {{ background: {PINK}; padding: 4px 10px; }}
#booth {{ font-size: 17px; padding: 2px 10px; }}
#page {{ background: {BACK}; }}
#alarm {{ background: #b3261e; border-radius: 6px; }}
#alarm QLabel {{ color: white; font-size: 14px; font-weight: bold; }}
#warning {{ background: {AMBER}; border-radius: 6px; }}
#warning QLabel {{ color: black; font-weight: bold; }}
#proposal {{ background: #14567d; border-radius: 6px; }}
#proposal QLabel {{ color: white; font-weight: bold; }}
QPushButton {{ background: {RAISED}; border: 1px solid {EDGE}; border-radius: 5px;
               padding: 7px 8px; }}
QPushButton:hover {{ border-color: {BLUE}; }}
QPushButton:pressed {{ background: {EDGE}; }}
QPushButton:disabled {{ color: {EDGE}; background: {CARD}; border-color: {RAISED}; }}
QPushButton#reward {{ background: #12614b; font-weight: bold; }}
QPushButton#reward:pressed {{ background: {GREEN}; }}
QPushButton#reward:disabled {{ background: {CARD}; }}
QPushButton#small {{ padding: 2px 8px; font-size: 12px; }}
QLineEdit {{ background: {BACK}; border: 1px solid {EDGE}; border-radius: 4px; padding: 4px; }}
QLineEdit:focus {{ border-color: {BLUE}; }}
QPlainTextEdit, QScrollArea, QListWidget, #rows {{ background: {CARD}; border: none; }}
QPlainTextEdit, QListWidget {{ font-size: 12px; }}
QScrollBar:vertical {{ background: {CARD}; width: 10px; }}
QScrollBar::handle:vertical {{ background: {EDGE}; border-radius: 5px; min-height: 24px; }}
QScrollBar::add-line, QScrollBar::sub-line {{ height: 0; }}
QScrollBar::add-page, QScrollBar::sub-page {{ background: none; }}
QTreeWidget {{ background: {CARD}; border: none; outline: none; }}
QTreeWidget::item {{ padding: 4px 10px 4px 2px; }}
QTreeWidget::item:selected {{ background: #14567d; color: white; }}
QHeaderView::section {{ background: {CARD}; color: {MUTED}; border: none;
                        border-bottom: 1px solid {EDGE}; padding: 4px 10px 4px 4px; }}
QTabWidget::pane {{ border: none; }}
QTabBar::tab {{ color: {MUTED}; padding: 5px 14px; }}
QTabBar::tab:selected {{ background: {CARD}; color: {TEXT}; }}
QComboBox {{ padding: 4px; }}
QComboBox QAbstractItemView {{ background: {RAISED}; }}
"""


def faded(colour: str, opacity: float) -> QColor:
    made = QColor(colour)
    made.setAlphaF(opacity)
    return made


def small_font() -> QFont:
    font = QFont()
    font.setPixelSize(11)
    return font


def application() -> QApplication:
    """This process's application, with the same look on every desktop."""
    app = cast(QApplication, QApplication.instance() or QApplication(["choicerig"]))
    app.setStyle("Fusion")
    palette = QPalette(QColor(RAISED), QColor(BACK))
    role = QPalette.ColorRole
    for each in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(each, QColor(TEXT))
    palette.setColor(role.PlaceholderText, QColor(MUTED))
    app.setPalette(palette)
    app.setStyleSheet(_SHEET)
    return app
